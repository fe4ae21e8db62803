/** What a controller's author uses. The built-in controllers import nothing else from this package. */
export * from "./conditions.ts";
export type {
  Asset,
  Controller,
  EventDraft,
  Finding,
  FollowUp,
  MetricDeclaration,
  Permission,
  Result,
  Step,
} from "./controller.ts";
export { defineController } from "./controller.ts";
export * from "./errors.ts";
export * from "./hub/builtin.ts";
export type { Hub, WriteOptions } from "./hub/client.ts";
export {
  HubError,
  HubUnavailableError,
  hasStatus,
  isConflict,
  isNamespaceEnding,
  isRefusal,
  MissingApiError,
} from "./hub/errors.ts";
export { isValidLabel, type Selection } from "./hub/paths.ts";
export { type HubReader, metadataOf, type Page, type PageOptions } from "./hub/reader.ts";
export * from "./hub/resource.ts";
export type { SharedReader } from "./hub/shared-reader.ts";
export * from "./json.ts";
export { joinKey, splitKey } from "./keys.ts";
export { PausedError } from "./runtime/pauses.ts";
export * from "./time.ts";
export * from "./watch.ts";
export { readYamlFile, YAML_LIMITS } from "./yaml.ts";
