import { byBytes, HubUnavailableError, MissingApiError, type Step } from "../../shared/index.ts";
import { InvalidPolicy } from "./invalid.ts";
import type { Target } from "./names.ts";
import { type PackageManifest, PackageManifests, type Policy, type Subscription, Subscriptions } from "./resources.ts";
import { dnsLabel, type Settings } from "./settings.ts";
import { parseSpec, type Spec } from "./spec.ts";
import { expandTemplates } from "./template/expand.ts";

export const PACKAGES_DOWN = "the PackageManifest API does not answer";

/** What a valid policy asks for, with every default filled in. */
export interface Intent extends Target {
  spec: Spec;
  /** These three are always set under musthave. A removal does without them. */
  channel: string | undefined;
  source: string | undefined;
  sourceNamespace: string | undefined;
  manifest: PackageManifest | undefined;
  /** OLM's package server does not answer, so a manifest may exist all the same. */
  packagesDown: boolean;
  /** The Subscription as it was when the pass began. */
  live: Subscription | undefined;
}

function catalogOf({ status }: PackageManifest): string {
  return `${status?.catalogSourceNamespace}/${status?.catalogSource}`;
}

function isFrom({ status }: PackageManifest, wanted: Subscription["spec"] = {}): boolean {
  const { source = status?.catalogSource, sourceNamespace = status?.catalogSourceNamespace } = wanted;
  return source === status?.catalogSource && sourceNamespace === status?.catalogSourceNamespace;
}

export function channelOf(manifest: PackageManifest | undefined, name: string | undefined): Channel | undefined {
  return manifest?.status?.channels?.find((channel) => channel.name === name);
}
type Channel = NonNullable<NonNullable<PackageManifest["status"]>["channels"]>[number];

/** Undefined if the hub answers, but the aggregated API of PackageManifests does not. */
async function readManifests({ hub }: Step<Settings>, name: string): Promise<PackageManifest[] | undefined> {
  try {
    const all = await hub.shared.list(PackageManifests, { namespace: "default", name });
    return all.filter(({ metadata }) => metadata.name === name).sort((a, b) => byBytes(catalogOf(a), catalogOf(b)));
  } catch (error) {
    if (error instanceof MissingApiError) return [];
    if (!(error instanceof HubUnavailableError) || error.status !== 503) throw error;
    await hub.serverVersion();
    return undefined;
  }
}

/** Where this operator was last seen, so that it stays there when the package suggests somewhere else. */
function rememberedNamespace({ status }: Policy, name: string): string | undefined {
  const [only, ...others] = status?.relatedObjects?.filter(({ object }) => object?.kind === Subscriptions.kind) ?? [];
  return others.length === 0 && only?.object?.metadata?.name === name ? only.object.metadata.namespace : undefined;
}

/** Narrows the catalogs that fit the policy to the one in use, or else to those that have its channel. */
function narrow(manifests: PackageManifest[], channel: string | undefined, live?: Subscription): PackageManifest[] {
  const inUse = manifests.filter((each) => live && isFrom(each, live.spec));
  const withChannel = manifests.filter((each) => channelOf(each, channel));
  return [inUse, withChannel].find((some) => some.length > 0) ?? manifests;
}

/** Resolves a policy's templates, checks its spec and fills in its defaults. Throws `InvalidPolicy`. */
export async function resolveIntent(step: Step<Settings>, policy: Policy): Promise<Intent> {
  const spec = parseSpec(await expandTemplates(step.hub.shared, step.settings, policy));
  const wanted = spec.subscription;
  const { name } = wanted;
  const read = async (namespace: string | undefined): Promise<Subscription | undefined> =>
    namespace ? step.hub.get(Subscriptions, { name, namespace }) : undefined;
  const known = wanted.namespace ?? rememberedNamespace(policy, name);
  const [listed, found] = await Promise.all([readManifests(step, name), read(known)]);
  const packagesDown = !listed;
  if (packagesDown) step.note(`The policy goes on without a PackageManifest, because ${PACKAGES_DOWN}.`);
  // The default namespace would be a guess, and what is in it may be another installation.
  if (packagesDown && !known)
    throw new InvalidPolicy(`the subscription's namespace is unknown because ${PACKAGES_DOWN}`);
  const offered = listed ?? [];
  const fitting = offered.filter((each) => isFrom(each, wanted));

  const [first] = narrow(fitting, wanted.channel);
  const suggested = channelOf(first, wanted.channel ?? first?.status?.defaultChannel)?.currentCSVDesc?.annotations;
  const namespace =
    known ??
    dnsLabel.safeParse(suggested?.["operatorframework.io/suggested-namespace"]).data ??
    step.settings.defaultNamespace;
  const live = known ? found : await read(namespace);
  const candidates = narrow(fitting, wanted.channel, live);
  const [manifest] = candidates;
  const { status } = manifest ?? {};
  const fallback = status
    ? { channel: status.defaultChannel, source: status.catalogSource, sourceNamespace: status.catalogSourceNamespace }
    : live?.spec;
  const channel = wanted.channel ?? fallback?.channel;
  const source = wanted.source ?? fallback?.source;
  const sourceNamespace = wanted.sourceNamespace ?? fallback?.sourceNamespace;

  const musthave = spec.complianceType === "musthave";
  const incomplete = !wanted.channel || !wanted.source || !wanted.sourceNamespace;
  if (musthave ? incomplete || !known : !namespace) {
    const cause = "the subscription's defaults are unknown because";
    if (offered.length > 0 && !manifest) {
      throw new InvalidPolicy(
        `${cause} package ${name} is not in the policy's catalog but in ${offered.map(catalogOf).join(", ")}`,
      );
    }
    if (!manifest && !live) {
      throw new InvalidPolicy(`${cause} ${packagesDown ? PACKAGES_DOWN : `PackageManifest ${name} was not found`}`);
    }
    if (musthave && candidates.length > 1) {
      throw new InvalidPolicy(
        `${cause} several catalogs offer ${name} (${candidates.map(catalogOf).join(", ")}): set source`,
      );
    }
    if (musthave && manifest && !(channel && source && sourceNamespace)) {
      throw new InvalidPolicy(`${cause} PackageManifest ${name} names no ${channel ? "catalog" : "default channel"}`);
    }
  }
  if (!namespace) throw new InvalidPolicy("spec.subscription.namespace is required, as the package suggests none");
  if ((spec.operatorGroup?.namespace ?? namespace) !== namespace) {
    throw new InvalidPolicy(`spec.operatorGroup.namespace must be the subscription's namespace (${namespace})`);
  }
  return { spec, name, namespace, channel, source, sourceNamespace, manifest, packagesDown, live };
}
