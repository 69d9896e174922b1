-- Extends the life of a part that is being built.
--
-- KEYS   the part
-- ARGV   its life in ms; 0 keeps it for good
-- Reply  1, or 0 if the part is missing
local life = redis.call('PTTL', KEYS[1])
if ARGV[1] == '0' then
  redis.call('PERSIST', KEYS[1])
elseif life >= 0 then
  redis.call('PEXPIRE', KEYS[1], ARGV[1])
end
return life == -2 and 0 or 1
