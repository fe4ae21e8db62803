import pLimit from "p-limit";
import * as z from "zod";
import { patient } from "../../functions/rotate-tokens/patient.ts";
import { apiPath } from "../../shared/hub/discovery.ts";
import { parseStatus } from "../../shared/hub/errors.ts";
import { resourcePath } from "../../shared/hub/paths.ts";
import { groupOf, type KubeObject, type Resource } from "../../shared/hub/resource.ts";
import type { HubRequest, HubResponse, Transport } from "../../shared/hub/transport.ts";
import { parseJson } from "../../shared/json.ts";
import { type Address, addressOf } from "../../shared/runtime/addresses.ts";
import type { Clock } from "../../shared/time.ts";
import { idOf } from "./collection.ts";
import { Mask } from "./mask.ts";
import { answer, notFound, View } from "./view.ts";
import { objection, outcomeOf, type Traits, verbOf, type Write } from "./writes.ts";

/** Requests in flight, so that a rehearsal is gentle on a production hub. */
const CONCURRENCY = 16;
const CRDS = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions";

const servedSchema = z.object({ resources: z.array(z.object({ name: z.string() })) });
const crdSchema = z.object({
  spec: z.object({
    versions: z.array(z.object({ name: z.string(), schema: z.object({ openAPIV3Schema: z.unknown() }).optional() })),
  }),
});

/** The net effect of a rehearsal on one object. */
export interface Effect {
  /** The first controller to write it. */
  controller: string;
  before: KubeObject | undefined;
  after: KubeObject | undefined;
  /** Such as `create` or `update status`, in order. */
  writes: string[];
}

/** A hub to rehearse on. Only GETs reach the real one: writes are answered here, and later reads see them. */
export class Stage {
  readonly effects = new Map<string, Effect>();
  /** The effects that have changed since the caller last cleared this. */
  readonly fresh = new Set<Effect>();
  /** Reads that were forbidden. A step may have taken one for a fact, so the rehearsal cannot be trusted. */
  readonly forbidden = new Set<string>();
  readonly mask = new Mask();
  readonly #live: Transport;
  readonly #clock: Clock;
  readonly #views = new Map<string, View>();
  readonly #traits = new Map<string, Promise<Traits>>();

  constructor(hub: Transport, clock: Clock) {
    const limit = pLimit(CONCURRENCY);
    const transport = patient(hub);
    this.#clock = clock;
    // The one way out.
    this.#live = ({ path, accept }) => limit(() => transport({ method: "GET", path, accept }));
  }

  /** The transport of one controller's steps. */
  transport(controller: string): Transport {
    return (request) => {
      const address = addressOf(request.path);
      if (!address) return request.method === "GET" ? this.#live(request) : Promise.resolve(answer({}, 405));
      return request.method === "GET" ? this.#read(request, address) : this.#write(controller, request, address);
    };
  }

  /** Answers all later reads of a resource from one list. */
  async preload(resource: Resource, apiVersion: string, namespace?: string): Promise<void> {
    const address = addressOf(resourcePath(resource, apiVersion, namespace)) as Address;
    if (resource.kind !== "Secret") await this.#view(address).list(address.namespace);
  }

  #view(address: Address): View {
    const id = `${address.apiVersion} ${address.plural}`;
    const willBeServed = (crd: string): boolean => Boolean(this.effects.get(`${CRDS}/${crd}`)?.after);
    if (!this.#views.has(id)) this.#views.set(id, new View(this.#live, address, willBeServed));
    return this.#views.get(id) as View;
  }

  async #read(request: HubRequest, address: Address): Promise<HubResponse> {
    const response = await this.#view(address).read(request, address);
    if (response.status === 403) this.forbidden.add(parseStatus(response.body).message);
    if (response.status === 200 && address.plural === "secrets") this.mask.learn(JSON.parse(response.body));
    return response;
  }

  async #readTraits({ apiVersion, plural }: Address): Promise<Traits> {
    const [served, crd] = await Promise.all(
      [apiPath(apiVersion), `${CRDS}/${plural}.${groupOf(apiVersion)}`].map(async (path) => {
        const { status, body } = await this.#live({ method: "GET", path });
        return status === 200 ? parseJson(body) : undefined;
      }),
    );
    const version = crdSchema.safeParse(crd).data?.spec.versions.find(({ name }) => apiVersion.endsWith(`/${name}`));
    const resources = servedSchema.safeParse(served).data?.resources ?? [];
    return {
      splitsStatus: resources.some(({ name }) => name === `${plural}/status`),
      schema: version?.schema?.openAPIV3Schema,
    };
  }

  async #write(controller: string, request: HubRequest, target: Address): Promise<HubResponse> {
    const verb = verbOf(request);
    const sent = parseJson(request.body ?? "{}") as Write["sent"];
    const { apiVersion, plural, namespace, subresource } = target;
    const name = target.name ?? sent.metadata.name ?? `${sent.metadata.generateName}${this.effects.size}`;
    if (verb === "create") sent.metadata = { ...sent.metadata, name };
    const address = { ...target, name };
    const kindId = `${apiVersion} ${plural}`;
    if (!this.#traits.has(kindId)) this.#traits.set(kindId, this.#readTraits(address));
    const traits = (await this.#traits.get(kindId)) as Traits;
    const scope = namespace ? `/namespaces/${encodeURIComponent(namespace)}` : "";
    const path = `${apiPath(apiVersion)}${scope}/${plural}/${encodeURIComponent(name)}`;
    const found = await this.#read({ method: "GET", path }, address);
    if (found.status !== 200 && !(found.status === 404 && parseStatus(found.body).details?.name)) return found;

    // Nothing is awaited from here on, so two steps' writes take turns, as they do on a hub.
    const { collection } = this.#view(address);
    const id = idOf({ namespace, name });
    const stored = found.status === 200 ? (parseJson(found.body) as KubeObject) : undefined;
    const current = collection.isWritten(id) ? collection.get(id) : stored;
    // A request to a subresource, such as for a token, stores nothing.
    if (verb === "create" && subresource) return current ? answer(sent, 201) : notFound(address);
    const write: Write = { verb, address, sent, current, traits, now: this.#clock() };
    const reason = objection(write);
    if (reason === "NotFound") return notFound(address);
    if (reason) return answer({ reason, message: `${plural} "${name}": ${reason}` }, 409);
    const after = outcomeOf(write);
    if (after === current) return answer(current);
    collection.write(id, after);
    const effect = this.effects.get(path) ?? { controller, before: current, after, writes: [] };
    effect.after = after;
    effect.writes.push(subresource ? `${verb} ${subresource}` : verb);
    this.effects.set(path, effect);
    this.fresh.add(effect);
    if (plural === "secrets") this.mask.learn(after);
    return answer(after ?? current);
  }
}
