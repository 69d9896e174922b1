-- Stores the list, and tells the other processes.
--
-- KEYS[1]  receipts
-- KEYS[2]  list: a hash of "version" and "content"
-- ARGV[1]  the version that this one was made from, or "" to replace any or none
-- ARGV[2]  the new version
-- ARGV[3]  the content
-- ARGV[4]  the channel
-- ARGV[5]  the notice
--
-- Reply: "stored", or "overtaken" if the list has changed or gone since ARGV[1].
return once(function()
  if ARGV[1] ~= '' and redis.call('HGET', KEYS[2], 'version') ~= ARGV[1] then
    return 'overtaken'
  end
  redis.call('HSET', KEYS[2], 'version', ARGV[2], 'content', ARGV[3])
  -- The list is stored by now, and the others' polling makes up for a notice
  -- that an ACL forbids.
  redis.pcall('PUBLISH', ARGV[4], ARGV[5])
  return 'stored', 0
end)
