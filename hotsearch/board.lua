-- What record.lua and top.lua share.
--
-- KEYS[1]  terms: a hash of term -> "<score> <weight> <voters>", and "" -> the clock
-- KEYS[2]  ranking: the terms that have enough voters, by score
-- KEYS[3]  weights: all terms, by weight
-- KEYS[4]  seen: all terms, by the time of their last vote in ms
-- ARGV[1]  MaxIdle in ms
--
-- A score is log2 of the sum of 2^t over a term's votes, with t the time of the
-- vote in half-lives. So it changes only with a vote, and never overflows. A
-- weight is the same, but includes what the term inherited by evicting another.
local TERMS, RANKING, WEIGHTS, SEEN = KEYS[1], KEYS[2], KEYS[3], KEYS[4]
local max_idle = tonumber(ARGV[1])

-- How many members one command gets: unpack has a limit.
local CHUNK = 1000

local function decimal(x)
  return string.format('%.12f', x)
end

-- read_clock returns the present time in half-lives, and the half-life in ms.
-- The clock is "<half-lives> <at this time in ms> <half-life>": it can change
-- its rate without a jump, so a new HalfLife leaves every score as it is.
local function read_clock()
  local stored = redis.call('HGET', TERMS, '')
  if not stored then
    return 0, nil
  end
  local reading, at, half_life = string.match(stored, '^(%S+) (%d+) (%d+)$')
  return reading + (now_ms() - at) / half_life, tonumber(half_life)
end

local function remove(terms)
  for from = 1, #terms, CHUNK do
    local to = math.min(from + CHUNK - 1, #terms)
    redis.call('HDEL', TERMS, unpack(terms, from, to))
    redis.call('ZREM', RANKING, unpack(terms, from, to))
    redis.call('ZREM', WEIGHTS, unpack(terms, from, to))
    redis.call('ZREM', SEEN, unpack(terms, from, to))
  end
end

-- tidy removes idle terms, and returns how many are left. If Redis has evicted
-- one of the keys, the others mean nothing, and the board starts again.
local function tidy()
  local size = redis.call('ZCARD', WEIGHTS)
  if redis.call('HLEN', TERMS) ~= size + 1 or redis.call('ZCARD', SEEN) ~= size then
    redis.call('UNLINK', TERMS, RANKING, WEIGHTS, SEEN)
    return 0
  end
  local idle = redis.call('ZRANGEBYSCORE', SEEN, '-inf', int(now_ms() - max_idle))
  remove(idle)
  return size - #idle
end

