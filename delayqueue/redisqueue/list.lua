-- Lists dead letters, oldest first.
--
-- KEYS   as in queue.lua
-- ARGV   the first and last rank
-- Reply  each letter's nonce and envelope
local reply = {}
for i, nonce in ipairs(redis.call('ZRANGE', DEAD, ARGV[1], ARGV[2])) do
  reply[2 * i - 1], reply[2 * i] = nonce, redis.call('HGET', LETTERS, nonce)
end
return reply
