import { defineResource } from "../../../shared/index.ts";

export const custom = (group, kind, namespaced = true) =>
  defineResource({ group, versions: ["v1"], kind, plural: `${kind.toLowerCase()}s`, namespaced });
export const typeOf = ({ group, kind }) => ({ apiVersion: `${group}/v1`, kind });
export const Twins = custom("example.com", "Deployment");
export const Gadgets = custom("example.com", "Gadget");
export const Globes = custom("example.com", "Globe", false);
export const Latecomers = custom("example.com", "Latecomer");
export const RayJobs = custom("ray.io", "RayJob");
export const described = (resource) => ({
  ...typeOf(resource),
  plural: resource.plural,
  namespaced: resource.namespaced,
});
export const SETTINGS = { extraKinds: ["Secret", ...[Twins, Gadgets, Globes, Latecomers, RayJobs].map(described)] };
