import type { Controller } from "../../shared/controller.ts";
import type { Hub } from "../../shared/hub/client.ts";
import type { KubeObject, Resource } from "../../shared/hub/resource.ts";

/** The story's objects at one point of the hub's history. */
export interface View {
  list<T extends KubeObject>(resource: Resource<T>): T[];
}

/** One version of one object, from a watch on the hub. */
export interface Change<T extends KubeObject = KubeObject> {
  /** Undefined if it was created. */
  before: T | undefined;
  /** If it is gone, its last state. */
  object: T;
  gone: boolean;
  /** Whether this is the first sign of its deletion. */
  deleted: boolean;
  byController: boolean;
  /** On the run's clock, in epoch milliseconds. */
  time: number;
}

/** The hub just after a change, with all that led up to it. */
export interface Moment extends View {
  /** Oldest first. The last is the change itself. */
  changes<T extends KubeObject>(resource: Resource<T>): Change<T>[];
}

/** Something that must hold throughout. It sees each change to one resource, in the order that the hub made them. */
export interface Invariant<T extends KubeObject = KubeObject> {
  name: string;
  resource: Resource<T>;
  violatedBy(change: Change<T>, moment: Moment): boolean;
}

/** Types an invariant's function by its resource's schema. */
export function invariant<T extends KubeObject>(declaration: Invariant<T>): Invariant {
  return declaration as unknown as Invariant;
}

/** What a story can do. Steps run, and time moves, only while it waits in `pass` or `until`. */
export interface Run extends View {
  admin: Hub;
  /** Ends the preparation: writes are crash points, and faults strike, from here on. */
  begin(): void;
  /** Lets this much time go by, whether or not the controller gets anything done. */
  pass(seconds: number): Promise<void>;
  /** Lets time go by until `reached` holds. The run fails if it never does. */
  until(what: string, reached: () => unknown): Promise<void>;
  /** Acts once, between the controller's read and its next write that matches, such as `/^DELETE .*configmaps/`. */
  race(write: RegExp, act: () => Promise<unknown>): void;
}

/** What people do to a hub, what must hold meanwhile, and thereby the state in which a controller must leave it. */
export interface Story {
  name: string;
  controller: Controller;
  settings?: unknown;
  /** Text in the namespace or name of each of its objects. Stories can run side by side if their scopes differ. */
  scope: string;
  /** By default, its keys are those that contain the scope. */
  ownsKey?(key: string): boolean;
  /** The kinds that make up its history and end state. Their objects in scope are deleted after each run. */
  resources: readonly Resource[];
  /** Kinds whose objects a schedule may delete and recreate under the same name. */
  recreatable?: readonly Resource[];
  /** Creates what all its runs share, such as namespaces. */
  setUp?(admin: Hub): Promise<unknown>;
  play(run: Run): Promise<void>;
  /** Stands in for agents and other controllers. Called whenever the hub has changed and the steps have paused. */
  react?(run: Run): Promise<unknown>;
  invariants: readonly Invariant[];
  /** Blanks what may differ between runs, in an object's JSON or a write's path. UIDs and times are blanked already. */
  mask?(text: string): string;
}
