import { describeObject, type KubeObject, type Resource, type Step, sameJson } from "../../shared/index.ts";
import { decide, type Verdict } from "./activation.ts";
import { belongsTo, bindingName, controllerOf, refreshed } from "./binding.ts";
import { Blocked } from "./blocked.ts";
import { claimMarks, type Marks, marksPatch } from "./claims.ts";
import { BOUND, type Fingerprint, fingerprintOf, HELD, keyFor, SECRET_KEY, TRACKED } from "./fingerprint.ts";
import { boundMark, heldMark } from "./generation.ts";
import { type Claimant, choosePolicy, claimantsOf } from "./holder.ts";
import type { Inputs } from "./inputs.ts";
import type { Kind } from "./kinds.ts";
import type { Pair } from "./pairs.ts";
import type { Policy } from "./policy.ts";
import { type Binding, bindingsIn } from "./resources.ts";
import { isSubdomain } from "./selector.ts";
import { Scope, type Settings } from "./settings.ts";

/** Brings one template's claim and binding in line with the policies. Every write is conditional on what was read. */
export class TemplateStep {
  /** Whether a write has succeeded. */
  wrote = false;
  readonly #step: Step<Settings>;
  readonly #inputs: Inputs;
  readonly #kind: Kind;
  readonly #template: KubeObject;
  /** The template's own binding. */
  readonly #binding: Binding | undefined;
  /** Another template's binding, which has taken the name. */
  readonly #rival: Binding | undefined;
  #claimants: Claimant[] = [];
  #policy: Policy | undefined;

  constructor(step: Step<Settings>, inputs: Inputs, kind: Kind, { template, found }: Pair) {
    this.#step = step;
    this.#inputs = inputs;
    this.#kind = kind;
    this.#template = template;
    [this.#binding, this.#rival] = found && belongsTo(found, template) ? [found, undefined] : [undefined, found];
  }

  async run(): Promise<void> {
    const { settings } = this.#step;
    const template = this.#template;
    this.#claimants = await claimantsOf(this.#inputs, template);
    const excluded = template.metadata.deletionTimestamp
      ? "it is being deleted"
      : Scope.of(settings).exclusion(template);
    if (excluded) {
      this.#note(`is left alone, because ${excluded}`);
      // Its claim would otherwise keep a deleted policy's finalizer for ever.
      const orphaned = this.#claimants.some(({ policy }) => !policy || policy.terminating);
      return orphaned ? this.#release() : undefined;
    }
    const { policy, holds, missing } = await choosePolicy(
      { inputs: this.#inputs, settings },
      template,
      this.#claimants,
    );
    if (policy && missing.length === 0) return this.#apply(policy);
    this.#note(
      policy ? `waits for ${missing.join(", ")}, which ${policy.title} depends on` : "is selected by no policy",
    );
    if (!policy || !holds) await this.#release();
  }

  /** The binding goes first: for as long as the template has a claim, a later step finds the rest to do. */
  async #release(): Promise<void> {
    const marks = claimMarks(undefined);
    if (this.#binding) await this.#mark(bindingsIn(this.#template.metadata.namespace), this.#binding, marks);
    await this.#mark(this.#kind, this.#template, {
      labels: { ...marks.labels, [TRACKED]: undefined },
      annotations: { ...marks.annotations, [HELD]: undefined },
    });
  }

  async #apply(policy: Policy): Promise<void> {
    this.#policy = policy;
    const template = this.#template;
    const annotations = template.metadata.annotations ?? {};
    const key = keyFor(template);
    const fingerprint = fingerprintOf(template, key);
    const [first] = this.#claimants;
    const verdict = decide({
      template,
      fingerprint,
      comparable: !key || key === annotations[SECRET_KEY],
      // One without a placement is the dependencies distributor's. The scheduler must not see a claim on it.
      binding: this.#binding?.spec?.placement && this.#binding,
      claim: first?.claim,
      policy,
      previous: first?.policy,
    });
    this.#explain(policy, verdict);
    const marks = claimMarks(policy);
    const claim = (): Promise<KubeObject> =>
      this.#mark(this.#kind, template, {
        labels: { ...marks.labels, [TRACKED]: policy.id },
        annotations: {
          ...marks.annotations,
          [HELD]: heldMark(template, fingerprint, verdict, marks.annotations),
          ...(key && { [SECRET_KEY]: key }),
        },
      });
    const bindings = bindingsIn(template.metadata.namespace);
    if (verdict.action === "ship" && !annotations[HELD]) {
      // Moving the claim first would lose the old holder, whose change is what showed the edit to be older.
      const shipped = await this.#refresh(policy, template, fingerprint, verdict);
      const claimed = await claim();
      if (shipped)
        await this.#mark(bindings, shipped, { labels: {}, annotations: boundMark(shipped, fingerprint, claimed) });
      return;
    }
    const claimed = await claim();
    if (verdict.action !== "hold") {
      await this.#refresh(policy, claimed, claimed === template ? fingerprint : fingerprintOf(claimed, key), verdict);
    } else if (this.#binding?.spec?.placement) {
      const bound =
        verdict.store === BOUND
          ? { [BOUND]: JSON.stringify({ ...fingerprint, generation: claimed.metadata.generation }) }
          : boundMark(this.#binding, fingerprint, claimed);
      const wanted = { ...marks, annotations: { ...marks.annotations, ...bound } };
      await this.#mark(bindings, this.#binding, wanted);
    }
  }

  /** Returns the binding as it now is, unless it must wait. */
  async #refresh(
    policy: Policy,
    template: KubeObject,
    fingerprint: Fingerprint,
    { action }: Verdict,
  ): Promise<KubeObject | undefined> {
    const { hub, settings } = this.#step;
    const binding = this.#binding;
    if (!(await this.#canBind())) return undefined;
    const fields = action === "refresh" ? await this.#inputs.policyFields(policy, this.#kind) : undefined;
    const versionRead = this.#template.metadata.resourceVersion;
    const wanted = refreshed(binding, { template, fingerprint, claim: policy, fields, versionRead, settings });
    if (sameJson(wanted, binding)) return binding;
    await this.#confirm();
    const resource = bindingsIn(template.metadata.namespace);
    const written = await (binding ? hub.update(resource, wanted as Binding) : hub.create(resource, wanted));
    this.wrote = true;
    return written;
  }

  /** False while an earlier binding is on its way out. Its deletion brings the next step. */
  async #canBind(): Promise<boolean> {
    const { apiVersion, kind, metadata } = this.#template;
    const name = bindingName(kind, metadata.name);
    if (!isSubdomain(name)) {
      const rule = "at most 253 lowercase letters, digits, hyphens and dots";
      throw new Blocked("InvalidBindingName", `the name of its binding must be ${rule}, but would be "${name}"`);
    }
    const interpreter = await this.#inputs.interpreter(this.#kind);
    if (interpreter) {
      throw new Blocked("InterpreterUnsupported", `its replicas come from ${interpreter}, which hubstep cannot run`);
    }
    const owner = this.#rival && controllerOf(this.#rival.metadata);
    const isPredecessor = owner?.apiVersion === apiVersion && owner.kind === kind && owner.name === metadata.name;
    if (this.#rival && !isPredecessor) {
      const other = owner ?? this.#rival.spec?.resource;
      const message = `the binding name ${name} is taken by ${other?.apiVersion} ${other?.kind} ${other?.name}`;
      throw new Blocked("BindingNameTaken", message, { polled: true });
    }
    if (!this.#rival && !this.#binding?.metadata.deletionTimestamp) return true;
    this.#note(`waits until the earlier binding ${name} is deleted`);
    return false;
  }

  async #mark(resource: Resource, object: KubeObject, marks: Marks): Promise<KubeObject> {
    const patch = marksPatch(object.metadata, marks);
    if (!patch) return object;
    await this.#confirm();
    const patched = await this.#step.hub.patch(resource, object, patch);
    this.wrote = true;
    return patched;
  }

  async #confirm(): Promise<void> {
    for (const { claim, named } of this.#claimants) await this.#inputs.confirm(claim, named);
    if (this.#policy) await this.#inputs.confirm(this.#policy, this.#policy);
  }

  #explain({ title }: Policy, { action, because }: Verdict): void {
    const outcome = {
      refresh: "its binding follows the template and the policy",
      ship: "the edit ships with the binding's present placement, and the policy waits for the next one",
      hold: "the policy is lazy, and any change in it waits for the template's next edit",
    }[action];
    this.#note(`belongs to ${title}: ${outcome}, because ${because}`);
  }

  #note(predicate: string): void {
    this.#step.note(`${describeObject(this.#template)} ${predicate}.`);
  }
}
