-- Says where a key stands, and changes nothing.
--
-- KEYS, ARGV  as in decide.lua
-- Reply       decide's answer
return (decide(0, #ARGV))
