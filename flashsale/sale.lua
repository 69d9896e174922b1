-- The start of every script on a sale. Times are in ms.
--
-- KEYS   the sale, a hash:
--          state      "building" or "open"
--          builder    the Prepare that built it, and "lease", when its turn ends
--          left       units that nobody holds; below 0 if the database has sold more
--          unmatched  units discarded, less those of orders that the rebuild missed
--          per_buyer, start, finish, paused
--          frozen     until when a process may refuse from memory, so nothing is sold
--        the book, a hash:
--          r<id>      a reservation: "<P|C|R><quantity> <#buyer> <#request id> " and
--                     then the buyer, the request id and the data
--          b<buyer>   the units that the buyer holds
--          a<id>      how often its writing has failed
--          w<id>      why it was released
--        the queue, a sorted set of pending ids, by when they are next handed out
--        the winners, a string of 8 hex digits for each buyer in the book
-- The last three always hold something, so that their loss shows.
local sale, book, queue, winners = KEYS[1], KEYS[2], KEYS[3], KEYS[4]

-- state returns "building" or "open", or false unless all the keys are there.
local function state()
  return redis.call('EXISTS', book, queue, winners) == 3 and redis.call('HGET', sale, 'state')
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

-- holding returns a reservation's quantity, and its buyer's field.
local function holding(record)
  local quantity, size, from = string.match(record, '^.(%d+) (%d+) %d+ ()')
  return tonumber(quantity), 'b' .. string.sub(record, from, from + size - 1)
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
local function adopt(id, record, digest)
  if redis.call('HSETNX', book, 'r' .. id, 'C' .. string.sub(record, 2)) == 1 then
    local quantity, buyer = holding(record)
    if redis.call('HEXISTS', book, buyer) == 0 then
      redis.call('APPEND', winners, digest)
    end
    redis.call('HINCRBY', book, buyer, int(quantity))
    redis.call('HINCRBY', sale, 'left', int(-quantity))
    return quantity
  end
  return 0
end

-- close ends a reservation's time in the queue, and gives it a new state.
local function close(id, record, letter)
  redis.call('HSET', book, 'r' .. id, letter .. string.sub(record, 2))
  redis.call('HDEL', book, 'a' .. id)
  redis.call('ZREM', queue, id)
end

local function release(id, record, reason, restock)
  local quantity, buyer = holding(record)
  close(id, record, 'R')
  redis.call('HSET', book, 'w' .. id, reason)
  redis.call('HINCRBY', book, buyer, int(-quantity))
  if restock then
    redis.call('HINCRBY', sale, 'left', int(quantity))
  else
    match(quantity)
  end
end
