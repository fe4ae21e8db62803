import { Stream } from "../functions/watcher/stream.ts";
import type { KubeObject, Resource, Selection } from "../shared/index.ts";
import type { LocalHub } from "./hub.ts";
import { Recorder } from "./recorder.ts";

export interface Observer<T> {
  /** The objects as last seen, by qualified name. */
  objects: ReadonlyMap<string, T>;
  stop(): void;
}

/** Follows a resource as the administrator. `onChange` gets each object as it is now and as it was, undefined if absent. */
export async function observe<T extends KubeObject>(
  hub: LocalHub,
  resource: Resource<T>,
  onChange: (object: T | undefined, before: T | undefined) => void = () => undefined,
  selection: Selection = {},
): Promise<Observer<T>> {
  const objects = new Map<string, T>();
  const abort = new AbortController();
  const opened = Promise.withResolvers<void>();
  const change = (id: string, object?: T): void => {
    const before = objects.get(id);
    if (object) objects.set(id, object);
    else objects.delete(id);
    if (object?.metadata.resourceVersion !== before?.metadata.resourceVersion) onChange(object, before);
  };
  void new Stream({
    resource,
    selection,
    reader: hub.admin,
    connection: hub.connection,
    log: new Recorder().log,
    signal: abort.signal,
    watchSeconds: 600,
    room: async () => undefined,
    upsert: (id, raw) => change(id, resource.schema.parse(raw)),
    remove: (id) => change(id),
    listed(present) {
      for (const id of objects.keys()) if (!present.has(id)) change(id);
    },
    onState: (state) => state === "watching" && opened.resolve(),
  }).run();
  await opened.promise;
  return { objects, stop: () => abort.abort() };
}
