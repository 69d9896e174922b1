-- Says where a key stands, and changes nothing.
--
-- KEYS   its state and its logs
-- ARGV   as in decide.lua
-- Reply  decide's answer
local decide = decider()
return (decide(1, redis.call('GET', KEYS[1]) or '', 0))
