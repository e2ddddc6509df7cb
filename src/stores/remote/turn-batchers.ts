import {
  Batcher,
  type BatcherContext,
  type JobHandler,
  newSender,
  PATIENCE,
  type Queued,
  type Sender,
} from './batcher.js';
import type { StoreClock } from './store-clock.js';

/** A batcher ends its work within its patience. One that is still busy this much later has lost its request. */
const SLACK_MS = 1000;

/**
 * Takes a batcher's place where timers and I/O belong to a request. Calls that are made together, with no wait between
 * them, come from one request. They get a batcher of their own, so no request depends on another to send its calls.
 */
export class TurnBatchers<Job extends Queued> {
  /** Probes and cancels use no timer or signal of a batcher, so one serves all requests. */
  readonly cancel: Batcher<Job>['cancel'];
  readonly probe: Batcher<Job>['probe'];
  readonly #newBatcher: (sender: Sender) => Batcher<Job>;
  #turn: Job[] = [];
  readonly #busy = new Map<Batcher<Job>, { readonly sender: Sender; readonly since: number }>();
  /** Each sender has a receipt in the store, so senders are used again. */
  readonly #spareSenders: Sender[] = [];

  constructor(
    private readonly context: BatcherContext,
    shard: number,
    clock: StoreClock,
    handler: JobHandler<Job>,
  ) {
    this.#newBatcher = (sender): Batcher<Job> => new Batcher(context, shard, clock, handler, sender);
    const shared = this.#newBatcher(newSender());
    this.cancel = shared.cancel.bind(shared);
    this.probe = shared.probe.bind(shared);
  }

  /** The jobs of all requests that are in flight or queued. */
  get jobs(): Job[] {
    return [...[...this.#busy.keys()].flatMap(({ jobs }) => jobs), ...this.#turn];
  }

  add(job: Job): void {
    this.#turn.push(job);
    // Every call asks for the turn to be sent. A flag that said "asked already" would stick if its request was stopped.
    this.context.timers.defer(() => this.#sendTurn());
  }

  /** Frees the senders of finished batchers. Fails the batchers whose request was dropped, and says if there were any. */
  reclaim(): boolean {
    const { timers, timeoutMs } = this.context;
    const droppedBefore = timers.now() - PATIENCE.total * timeoutMs - SLACK_MS;
    let hasFound = false;
    for (const [batcher, { sender, since }] of this.#busy) {
      if (!batcher.isIdle && since >= droppedBefore) continue;
      this.#busy.delete(batcher);
      if (!batcher.isIdle) {
        batcher.drop('a request ended before its calls were answered');
        hasFound = true;
      }
      // A further batch would overwrite the receipt that says what became of a batch in doubt.
      if (!batcher.hasFailed) this.#spareSenders.push(sender);
    }
    return hasFound;
  }

  #sendTurn(): void {
    const jobs = this.#turn;
    if (jobs.length === 0) return;
    this.#turn = [];
    const sender = this.#spareSenders.pop() ?? newSender();
    const batcher = this.#newBatcher(sender);
    this.#busy.set(batcher, { sender, since: this.context.timers.now() });
    for (const job of jobs) batcher.add(job);
  }
}
