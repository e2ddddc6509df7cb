import { LIMIT_LENGTH, OPS, PLAN_HEAD, RUN_HEAD, type Shape } from '../wire.js';
import { twins } from './algorithms/index.js';
import { KEEP, keyIndex, load, parameters } from './state.js';
import type { LuaTwin } from './twin.js';

/** One limit of a shape. Its locals end in `n`. */
interface Part {
  twin: LuaTwin;
  n: number;
  claim: number;
  /** Its place among its claim's limits. */
  place: number;
}

/**
 * Lua that answers a run of calls of one shape for as long as they pass with room to spare, which is most of all
 * traffic. It makes no table and calls no function of ours. At any other call it stops, having changed nothing for it.
 */
export function loopFor(shape: Shape): string {
  let n = 0;
  const parts = shape.flatMap((algorithms, claim) =>
    algorithms.map((algorithm, place): Part => ({ twin: twins[algorithm], n: ++n, claim, place })),
  );
  return `
local charging = op == ${OPS.consume}
${parts.map(declare).join('')}
while count > 0 do
  local use = k
  ${parts.map(attempt).join('')}
  ${parts.map(commit).join('')}
  k, count = use, count - 1
end`;
}

/** The names that a twin's pieces expect. With several limits, each keeps its values under numbered ones. */
const names = ({ twin }: Part, suffix: number | '' = ''): string =>
  [...twin.parameters, 'ttlStep'].map((name) => name + suffix).join(', ');
const bind = (part: Part): string => `local i, ${names(part)} = i${part.n}, ${names(part, part.n)}`;

function declare(part: Part): string {
  const { twin, n, claim, place } = part;
  const [planAt, costAt] = [RUN_HEAD + claim * 2, RUN_HEAD + claim * 2 + 1];
  return `
local limit = batch[run + ${planAt}] + ${PLAN_HEAD + place * LIMIT_LENGTH}
local cost${n}, size${n}, lastClearAt${n}, ${names(part, n)} = batch[run + ${costAt}], batch[limit + 1]
do ${parameters(twin, 'limit')} ${names(part, n)} = ${names(part)} end`;
}

function attempt(part: Part): string {
  const { twin, n, place } = part;
  const unlessGuarded = `if guarded then use = use + 1 if heads[${keyIndex('use')}] then break end end`;
  return `
  ${place === 0 ? unlessGuarded : ''}
  use = use + 1
  local i${n}, room${n}, clearAt${n}, oldest${n}, head${n}, wasClearAt${n}, tail${n} = ${keyIndex('use')}
  do
    ${bind(part)}
    local cost = cost${n}
    ${load(twin)}
    room${n} = size${n} - used - cost
    if room${n} <= 0 then break end
    if charging then
      ${twin.charge}
      clearAt${n}, head${n}, wasClearAt${n}, tail${n} = clearAt, head, wasClearAt, tail
    elseif used > 0 then
      local units = 0
      ${twin.drain}
      room${n}, clearAt${n} = size${n} - used, drainedAt
    else
      room${n}, clearAt${n} = size${n}, now
    end
    ${twin.parameters[0] === 'window' && twin.span ? `oldest${n} = (charging or used > 0) and oldest + window - now or 0` : ''}
  end`;
}

function commit(part: Part): string {
  const { twin, n } = part;
  return `
  if charging then
    ${bind(part)}
    local clearAt, head, wasClearAt, tail = clearAt${n}, head${n}, wasClearAt${n}, tail${n}
    ${twin.save ?? KEEP}
  end
  reply[n + 1], reply[n + 2], n = room${n}, clearAt${n} - now, n + 2
  ${twin.parameters[0] === 'window' && twin.span ? `reply[n + 1], n = oldest${n}, n + 1` : ''}`;
}
