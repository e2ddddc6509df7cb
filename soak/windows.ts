import { type Admission, WINDOW_MS } from './report.js';

/** By this age, every process has reported the calls around an admission. */
const SETTLED_MS = 10_000;

/** Finds the most calls that Redis admitted for one key in any window, from the callers' own clocks. */
export class WindowAudit {
  most = 0;
  #admissions: Admission[] = [];

  add(admissions: readonly Admission[]): void {
    this.#admissions.push(...admissions);
    this.audit(Date.now() - SETTLED_MS);
  }

  /** Counts the windows that open before `time`, and forgets their first admissions. */
  audit(time: number): void {
    for (const { key, sentAt: start } of this.#admissions) {
      const end = start + WINDOW_MS;
      if (start >= time) continue;
      const inside = this.#admissions.filter(
        (each) => each.key === key && each.sentAt >= start && each.answeredAt < end,
      );
      this.most = Math.max(this.most, inside.length);
    }
    this.#admissions = this.#admissions.filter(({ sentAt }) => sentAt >= time);
  }
}
