/** The limit that all processes press against. Up to 64, a sliding window is exact. */
export const LIMIT = 40;
export const WINDOW_MS = 1000;

/** A call that Redis admitted, at some moment between these two. */
export interface Admission {
  key: string;
  sentAt: number;
  answeredAt: number;
}

/** What a worker has seen since its last report. */
export interface Report {
  calls: number;
  degraded: number;
  longestWaitMs: number;
  admissions: Admission[];
  usedBytes: number;
  up: boolean;
}
