-- Stores a code. The receipt keeps a late copy from giving it more time.
--
-- KEYS   the code's hash:
--          subject, parent  whose it is, and their session at the centre
--          ends             when it ends, in ms
--          session          once it is used: the site's session that it gave
-- ARGV   subject, parent, its life in ms
-- Reply  "ok"
return once(function()
  redis.call('HSET', KEYS[1], 'subject', ARGV[1], 'parent', ARGV[2], 'ends', int(now_ms() + ARGV[3]))
  return 'ok', tonumber(ARGV[3])
end)
