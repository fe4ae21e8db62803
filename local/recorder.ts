import { Counts, type Log, type Telemetry } from "../shared/telemetry.ts";

export interface LogLine {
  level: keyof Log;
  message: string;
  [field: string]: unknown;
}

/** Telemetry that is kept in memory, for tests and demos to read. */
export class Recorder implements Telemetry {
  readonly logs: LogLine[] = [];
  /** Totals by `<component>/<metric>`. */
  readonly metrics = new Counts();
  readonly log: Log = { info: this.#level("info"), warn: this.#level("warn"), error: this.#level("error") };

  publish(component: string, values: ReadonlyMap<string, number>): void {
    for (const [name, value] of values) this.metrics.add(`${component}/${name}`, value);
  }

  /** The writes that steps have attempted. */
  get writes(): LogLine[] {
    return this.logs.filter(({ message }) => message === "hub write");
  }

  /** Warnings and errors. */
  get problems(): LogLine[] {
    return this.logs.filter(({ level }) => level !== "info");
  }

  #level(level: keyof Log): Log["info"] {
    return (message, fields) => void this.logs.push({ ...fields, level, message });
  }
}
