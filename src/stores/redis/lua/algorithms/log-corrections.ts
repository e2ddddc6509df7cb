import { integer, lua } from '../template.js';

// A change in the middle of a log alters the running total of every later member, and rewriting them all would hold
// Redis for too long. So such a change is noted as a correction, a number of units at a time, and whoever reads a
// member's total adds the corrections after that member.
//
// The corrections are summed in a tree over time, whose nodes are extra members of the log. A node of level 1 covers
// 16 ms, one of level 2 covers 256 ms, and so on up to the first level that covers two windows. A node has a sum for
// each sixteenth of its span: the corrections in that part and the later parts. So the work of a read or a change
// depends on the window alone, and is at most nine nodes.

const PARTS = 16;
const NODE = `'<${'d'.repeat(1 + PARTS)}'`;
const NODE_SIZE = 8 * (1 + PARTS);

/** A node's score is its index less its level times this. That puts every node before every hit. */
const LEVEL_STEP = '2^48';

/** A score between the nodes' and the hits'. */
export const FIRST_HIT_SCORE = `'${-(2 ** 47)}'`;

/** Declares `correctionsOf`. */
export const CORRECTIONS = lua`
  -- The corrections of one log. It remembers the nodes that it has read.
  local function correctionsOf(key, window)
    local corrections, nodes, top = {}, {}, 1
    while ${PARTS}^top < 2 * window do top = top + 1 end

    -- The score of the node that covers a time, and the part of that node, from 1, which holds the time.
    local function locate(level, time)
      local part = floor(time / ${PARTS}^(level - 1))
      return floor(part / ${PARTS}) - level * ${LEVEL_STEP}, part % ${PARTS} + 1
    end

    local function read(score)
      if nodes[score] == nil then
        local text = ${integer('score')}
        local node = call('ZRANGEBYSCORE', key, text, text)[1]
        nodes[score] = node and #node == ${NODE_SIZE} and node or false
      end
      return nodes[score]
    end

    local function sumFrom(score, part)
      local node = part <= ${PARTS} and read(score)
      return node and unpackBytes('<d', node, 1 + 8 * part) or 0
    end

    -- Adds units in a part of a node. It can also forget what is in the later parts.
    local function update(score, part, units, clearLater)
      local node, sums = read(score), {}
      if node then
        sums = {unpackBytes('<${'d'.repeat(PARTS)}', node, 1 + 8)}
        call('ZREM', key, node)
      end
      for index = 1, ${PARTS} do
        if index <= part then sums[index] = (sums[index] or 0) + units
        elseif clearLater or not node then sums[index] = 0 end
      end
      nodes[score] = packBytes(${NODE}, score, unpack(sums, 1, ${PARTS}))
      call('ZADD', key, ${integer('score')}, nodes[score])
    end

    local function remove(fromScore, toScore)
      call('ZREMRANGEBYSCORE', key, ${integer('fromScore')}, ${integer('toScore')})
    end

    -- The sum of the corrections after a time. A log reaches into two nodes of the top level at most.
    function corrections.after(time)
      local sum = sumFrom(locate(top, time) + 1, 1)
      for level = 1, top do
        local score, part = locate(level, time)
        sum = sum + sumFrom(score, part + 1)
      end
      return sum
    end

    function corrections.add(time, units)
      for level = 1, top do
        local score, part = locate(level, time)
        update(score, part, units)
      end
    end

    -- Moves every correction after a time back to that time.
    function corrections.moveBackTo(time)
      local moved = sumFrom(locate(top, time) + 1, 1)
      for level = top, 1, -1 do
        local score, part = locate(level, time)
        local later = sumFrom(score, part + 1)
        update(score, part, moved, true)
        remove(score + 1, (0.5 - level) * ${LEVEL_STEP})
        moved = moved + later
      end
      nodes = {}
    end

    -- Removes the nodes that end before a time.
    function corrections.dropBefore(time)
      for level = 1, top do remove((-0.5 - level) * ${LEVEL_STEP}, locate(level, time) - 1) end
    end

    -- False if there is certainly no correction after a time.
    function corrections.existAfter(time)
      return call('ZRANGEBYSCORE', key, ${integer('(locate(1, time))')}, ${FIRST_HIT_SCORE}, 'LIMIT', '0', '1')[1] ~= nil
    end

    return corrections
  end`;
