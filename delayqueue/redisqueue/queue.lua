-- The start of each of the queue's scripts. Times are in µs.
--
-- A stored copy of a message goes by its nonce, so that an id can be scheduled
-- again while an older copy is running or dead.
--
-- KEYS[1]  receipts
local DUE = KEYS[2]      -- sorted set: nonce, by due time
local LEASES = KEYS[3]   -- sorted set: "<nonce> <due> <crashes>", by when the lease ends
local MESSAGES = KEYS[4] -- hash: nonce to envelope; a copy that is not here was withdrawn
local IDS = KEYS[5]      -- hash: id to the nonce of its pending copy
local DEAD = KEYS[6]     -- sorted set: nonce, by time of death
local LETTERS = KEYS[7]  -- hash: nonce to envelope

-- time_of reads a time, or "+" and a delay from now.
local function time_of(text)
  if string.sub(text, 1, 1) == '+' then
    return now_us() + tonumber(string.sub(text, 2))
  end
  return tonumber(text)
end

-- first returns the lowest score of a sorted set, or nil.
local function first(key)
  return tonumber(redis.call('ZRANGE', key, 0, 0, 'WITHSCORES')[2] or '')
end

-- announce must come before a message is added. An idle consumer sleeps no
-- longer than until the first due time, so only an earlier one need wake it.
local function announce(channel, due)
  local head = first(DUE)
  if not head or due < head then
    -- An error here would end the script with the message half moved. The
    -- consumers' polling makes up for a notice that an ACL forbids.
    redis.pcall('PUBLISH', channel, 'due')
  end
end

-- withdraw removes a copy. If it is running, its lease stays until it ends.
local function withdraw(nonce)
  redis.call('ZREM', DUE, nonce)
  redis.call('HDEL', MESSAGES, nonce)
end
