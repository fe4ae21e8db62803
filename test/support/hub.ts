import { afterAll, beforeAll } from "vitest";
import { crdsFor } from "../../bench/crds.ts";
import { LocalHub } from "../../local/index.ts";

/** Starts a hub for this test file, with the CRDs of these resources, and stops it afterwards. */
export function useHub(resources = [], versions = {}) {
  const context = {} as { hub: LocalHub };
  beforeAll(async () => {
    context.hub = await LocalHub.start({ crds: crdsFor(resources, versions) });
  });
  afterAll(() => context.hub?.stop());
  return context;
}
