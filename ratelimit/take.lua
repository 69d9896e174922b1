-- Takes from a key's allowance for several equal calls.
--
-- KEYS, ARGV  as in decide.lua, and then the number of calls
-- Reply       decide's answer
return once(function()
  return decide(ARGV[#ARGV] + 0, #ARGV - 1)
end)
