import controller from "../../functions/operator-policy/controller.ts";
import {
  Csvs,
  InstallPlans,
  OperatorGroups,
  Policies,
  Subscriptions,
} from "../../functions/operator-policy/resources.ts";
import { invariant, type Run, type Story, untouched } from "../../local/index.ts";
import { installBundle } from "../../local/olm/bundle.ts";
import { Olm } from "../../local/olm/olm.ts";
import { Deployments, Namespaces } from "../../shared/index.ts";

const GRACE_MS = 30_000;
const STRANGER = "stranger";

const repairsWait = invariant({
  name: "no repair comes early",
  resource: Subscriptions,
  violatedBy({ before, object, byController, time }, moment) {
    if (!byController || before?.status?.currentCSV || !object.status?.currentCSV) return false;
    const stuck = moment.changes(Subscriptions).findLast((change) => change.before?.status?.currentCSV);
    return time - (stuck?.time ?? time) < GRACE_MS;
  },
});

const approvalsAreCovered = invariant({
  name: "no unlisted version is approved",
  resource: InstallPlans,
  violatedBy: ({ object: { spec }, byController }, moment) =>
    byController &&
    !JSON.stringify(moment.list(Policies).map((policy) => policy.spec)).includes(`${spec.clusterServiceVersionNames}`),
});

/** One operator. Its package, its namespace and its policy all bear the story's name. */
interface Scene {
  run: Run;
  olm: Olm;
  id: { name: string; namespace: string };
  csv(version: number): string;
  /** Applies the policy, which allows the versions up to `newest`. */
  enforce(newest: number, complianceType?: string): Promise<unknown>;
  /** Waits for the policy to comply, with this version installed or with none. */
  complies(version?: number): Promise<void>;
}

function story(name: string, play: (scene: Scene) => Promise<void>): Story {
  const id = { name, namespace: name };
  const csv = (version: number): string => `${name}.v${version}`;
  let olm: Olm;
  const scene = (run: Run): Scene => ({
    ...{ run, olm, id, csv },
    enforce(newest, complianceType = "musthave") {
      const versions = [1, 2].slice(0, newest).map(csv);
      const subscription = { ...id, startingCSV: csv(1) };
      const spec = {
        remediationAction: "enforce",
        upgradeApproval: "Automatic",
        complianceType,
        subscription,
        versions,
      };
      return run.admin.apply(Policies, { metadata: id, spec });
    },
    complies: (version) =>
      run.until(`the policy complies, with ${version ? csv(version) : "nothing"} installed`, () => {
        const installed = run.list(Subscriptions)[0]?.status?.installedCSV;
        return installed === (version && csv(version)) && run.list(Policies)[0]?.status?.compliant === "Compliant";
      }),
  });
  return {
    name,
    controller,
    scope: name,
    resources: [Policies, Subscriptions, InstallPlans, Csvs, Deployments, OperatorGroups],
    recreatable: [OperatorGroups],
    async setUp(admin) {
      olm = new Olm(admin);
      await olm.publish({ name, channels: { stable: [1, 2, 3].map(csv) } });
      await admin.apply(Namespaces, { metadata: { name } });
    },
    play: (run) => play(scene(run)),
    react: () => olm.settle(name),
    invariants: [
      repairsWait,
      approvalsAreCovered,
      untouched(Csvs, ({ metadata }) => metadata.name.startsWith(STRANGER)),
    ],
    // The policy's history lists the states that a step happened to see.
    mask: (text) => text.replace(/install-[0-9a-f]{5}/g, "install-_").replace(/"history":\[.*?\}\]/, ""),
  };
}

const upgrade = story("operator-upgrade", async ({ run, enforce, complies }) => {
  run.begin();
  await enforce(1);
  await complies(1);
  await enforce(2);
  await complies(2);
});

const intervention = story("operator-intervention", async ({ run, olm, id, csv, enforce, complies }) => {
  await enforce(1);
  await complies(1);
  run.begin();
  await olm.forget(id, csv(1));
  await run.pass(10);
  await olm.forget(id, csv(1));
  await complies(1);
});

const removal = story("operator-removal", async ({ run, id, enforce, complies }) => {
  await installBundle(run.admin, { csv: `${STRANGER}.v1`, of: { name: STRANGER, channels: {} } }, id.namespace);
  await enforce(1);
  await complies(1);
  run.begin();
  await enforce(1, "mustnothave");
  await complies();
  await run.until("only the other operator is left", () => run.list(Deployments).length === 1);
});

export default [upgrade, intervention, removal];
