-- Reads fields of a subject's hash, with the time by which they are judged.
--
-- KEYS   the subject's hash (see session.lua)
-- ARGV   the fields
-- Reply  {now in ms, {value, ...}}
return {now_ms(), redis.call('HMGET', KEYS[1], unpack(ARGV))}
