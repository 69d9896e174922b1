-- Creates an empty part, which expires unless its builder lives. The receipt
-- keeps a late copy from putting an empty part in place of a lost one.
--
-- KEYS   receipts, the part
-- ARGV   the offset of its last bit, its life in ms
-- Reply  "1"
return once(function()
  redis.call('SETBIT', KEYS[2], ARGV[1], '0')
  redis.call('PEXPIRE', KEYS[2], ARGV[2])
  return '1', 0
end)
