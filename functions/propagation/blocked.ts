/** A template cannot be bound until someone acts. It is reported on the template, and is no failure of the step. */
export class Blocked extends Error {
  override name = "Blocked";
  /** The Event's reason. */
  readonly reason: string;
  /** Whether the cause can go away without an event that we watch. */
  readonly polled: boolean;

  constructor(reason: string, message: string, { polled = false } = {}) {
    super(message);
    this.reason = reason;
    this.polled = polled;
  }
}
