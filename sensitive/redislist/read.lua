-- Reads the list, unless the caller has it.
--
-- KEYS[1]  list: a hash of "version" and "content"
-- ARGV[1]  the version that the caller has, or ""
--
-- Reply: nothing if there is no list; else its version, and if that is another
-- than the caller's, its content.
local version = redis.call('HGET', KEYS[1], 'version')
if not version then
  return {}
elseif version == ARGV[1] then
  return { version }
end
return { version, redis.call('HGET', KEYS[1], 'content') }
