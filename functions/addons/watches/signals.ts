import { type ObjectName, qualifiedName } from "../../../shared/index.ts";
import type { ConfigName } from "../api/addon.ts";
import { ADDON_NAME } from "../api/names.ts";
import type { Work } from "../api/work.ts";
import { configId, hashedResource } from "../configs.ts";

/** The names by which one watch's objects wake another's. */
export const signal = {
  addon: (id: ObjectName): string => `addon ${qualifiedName(id)}`,
  cluster: (name = ""): string => `cluster ${name}`,
  config: (config: ConfigName): string => `config ${configId(config)}`,
  management: (name: string): string => `management ${name}`,
  progress: (name: string): string => `progress ${name}`,
  sole: ({ metadata }: Work): string => `sole ${metadata.namespace}/${metadata.labels?.[ADDON_NAME]}`,
  placement: (id: ObjectName): string => `placement ${qualifiedName(id)}`,
};

export function configSignals(configs: readonly ConfigName[] = []): string[] {
  return configs.filter(hashedResource).map(signal.config);
}
