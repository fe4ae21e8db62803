import { describe } from "vitest";
import { ClusterClaims, ManagedClusters } from "../../../functions/operator-policy/resources.ts";
import approval from "./steps/approval.ts";
import health from "./steps/health.ts";
import installation from "./steps/installation.ts";
import intervention from "./steps/intervention.ts";
import removal from "./steps/removal.ts";
import status from "./steps/status.ts";
import templates from "./steps/templates.ts";
import validity from "./steps/validity.ts";
import { useSteps } from "./support.ts";

// One hub serves all of these, because starting one takes longer than any of them.
const context = useSteps([ManagedClusters, ClusterClaims]);

for (const [name, declare] of Object.entries({
  validity,
  installation,
  approval,
  health,
  intervention,
  removal,
  templates,
  status,
})) {
  describe(name, () => declare(context));
}
