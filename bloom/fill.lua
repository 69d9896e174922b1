-- Adds a builder's bits to those that adds have set in a part meanwhile.
--
-- KEYS   the part, a scratch key
-- ARGV   the bits
-- Reply  1, or 0 if the part is missing
local life = redis.call('PTTL', KEYS[1])
if life == -2 then
  return 0
end
redis.call('SET', KEYS[2], ARGV[1])
redis.call('BITOP', 'OR', KEYS[1], KEYS[1], KEYS[2])
redis.call('DEL', KEYS[2])
if life >= 0 then
  redis.call('PEXPIRE', KEYS[1], life + 1)
end
return 1
