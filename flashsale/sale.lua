-- The start of every script on a sale. Times are in ms.
--
-- KEYS   the sale, a hash:
--          state      "building" or "open"
--          builder    the Prepare that built it, and "lease", when its turn ends
--          left       units that nobody holds; below 0 if the database has sold more
--          unmatched  units discarded, less those of orders that the rebuild missed
--          per_buyer, start, finish, paused
--          frozen     until when a process may refuse from memory, so nothing is sold
--          claimed    how much of the line has been handed out
--        the book, a hash:
--          <id>       a reservation: "<P|C|R><quantity> <#buyer> <#request id> " and
--                     then the buyer, the request id and the data
--          =<buyer>   the units that the buyer holds
--          !<id>      how often its writing has failed
--          ?<id>      why it was released
--          #<n>       the mark of the line's first n ids, once a snapshot has them
--        the claims, a sorted set of the pending ids that have been handed out, by
--                   when they are handed out again
--        the line, a list of all the ids, each of which starts with a digest of its buyer
-- The last three always hold a "kept", so that their loss shows.
local sale, book, claims, line = KEYS[1], KEYS[2], KEYS[3], KEYS[4]

-- state returns "building" or "open", or false unless all the keys are there.
local function state()
  return redis.call('EXISTS', book, claims, line) == 3 and redis.call('HGET', sale, 'state')
end

-- closed reports whether it is the wrong time to buy.
local function closed()
  local s = redis.call('HMGET', sale, 'start', 'finish', 'paused')
  return now_ms() < tonumber(s[1]) or now_ms() >= tonumber(s[2]) or s[3] == '1'
end

local function keep_sale(ms)
  for i = 1, 4 do
    keep(KEYS[i], ms)
  end
end

local function pending(record)
  return record and string.sub(record, 1, 1) == 'P'
end

-- holding returns a reservation's quantity, and its buyer's field.
local function holding(record)
  local quantity, size, from = string.match(record, '^.(%d+) (%d+) %d+ ()')
  return tonumber(quantity), '=' .. string.sub(record, from, from + size - 1)
end

-- match notes units that were discarded or, below 0, adopted late. An order that the
-- rebuild missed makes the database refuse another, so the two are one loss, and
-- whichever comes second gives its units back.
local function match(units)
  local before = redis.call('HINCRBY', sale, 'unmatched', int(units)) - units
  if before * units < 0 then
    redis.call('HINCRBY', sale, 'left', int(math.min(math.abs(before), math.abs(units))))
  end
end

-- adopt enters a reservation that the database has, unless the book does too. It
-- returns the units that this took.
local function adopt(id, record)
  if redis.call('HSETNX', book, id, 'C' .. string.sub(record, 2)) == 1 then
    local quantity, buyer = holding(record)
    redis.call('RPUSH', line, id)
    redis.call('HINCRBY', book, buyer, int(quantity))
    redis.call('HINCRBY', sale, 'left', int(-quantity))
    return quantity
  end
  return 0
end

-- close gives a reservation a state in which it is handed out no more.
local function close(id, record, letter)
  redis.call('HSET', book, id, letter .. string.sub(record, 2))
  redis.call('HDEL', book, '!' .. id)
  redis.call('ZREM', claims, id)
end

local function release(id, record, reason, restock)
  local quantity, buyer = holding(record)
  close(id, record, 'R')
  redis.call('HSET', book, '?' .. id, reason)
  redis.call('HINCRBY', book, buyer, int(-quantity))
  if restock then
    redis.call('HINCRBY', sale, 'left', int(quantity))
  else
    match(quantity)
  end
end
