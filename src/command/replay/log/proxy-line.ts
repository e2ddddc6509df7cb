import { detach } from '../../../common/text.js';
import { FORWARDED_FOR, type LogEntry, parseRequestLine, toStatus, toTarget, withoutPort } from './entry.js';
import { parseTime } from './time.js';

/** The text formats of proxies and load balancers. Each has a `request` line, or else a `method` and a `url`. */
const FORMATS = [
  // AWS's Application and Classic Load Balancers. A classic line starts with its time, which was taken as a prefix.
  /^(?:[a-z\d]+ (?<time>\S+) )?\S+ (?<peer>\S+:\d+) \S+ (?:-?[\d.]+ ){3}(?<status>\d+|-) \S+ \d+ \d+ "(?<request>.*?) ?"(?: |$)/,
  // Envoy's default format, and Istio's, which has more fields before the byte counts and ends with the addresses.
  /^[^"]*\[(?<time>\d{4}-[^\]]{1,40})\] "(?!- - -")(?<request>[^ ]* [^ ]* [^ "]*)" (?<status>\d+) [A-Z,-]+ (?:\S+ \S+ "[^"]*" |"[^"]*" "[^"]*" )?\d+ \d+ \d+ \S+ "(?<chain>[^"]*)"(?: .*" \S+ \S+ \S+ (?<peer>\S+:\d+) \S+ \S+$)?/,
  // HAProxy's `option httplog`, with any captured headers in braces.
  /^(?<peer>\S+:\d+) \[(?<time>[^\]]+)\] \S+ \S+ [\d/+-]+ (?<status>-?\d+) [^"]*"(?<request>[^"]*)/,
  // Heroku's router. Its time was taken as a prefix.
  /^at=\w+ (?:code=\w+ desc="[^"]*" )?method=(?<method>\S+) path="(?<url>\S*)" host=\S+ \S+ fwd="(?<chain>[^"]*)" dyno=\S* \S+ \S+ status=(?<status>\d*)/,
];

/** Reads a line of AWS's load balancers, Envoy, HAProxy or Heroku, or gives undefined. `collectedAt` is its wrapper's time. */
export function parseProxyLine(
  line: string,
  wantedHeaders: readonly string[],
  collectedAt: number | undefined,
): LogEntry | undefined {
  for (const format of FORMATS) {
    const groups = format.exec(line)?.groups;
    if (groups === undefined) continue;
    const time = groups.time === undefined ? collectedAt : parseTime(groups.time);
    if (time === undefined) return undefined;
    const { peer, chain = '-' } = groups;
    const { method, path } =
      groups.request === undefined ? toTarget(groups.method, groups.url) : parseRequestLine(groups.request);
    return {
      time,
      address: detach(peer === undefined ? chain : withoutPort(peer)),
      method,
      path,
      status: toStatus(groups.status),
      headers: chain !== '-' && wantedHeaders.includes(FORWARDED_FOR) ? { [FORWARDED_FOR]: detach(chain) } : undefined,
      caller: undefined,
    };
  }
  return undefined;
}
