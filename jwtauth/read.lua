-- Reads a session, with the time by which it is judged.
--
-- KEYS   the subject's hash (see session.lua)
-- ARGV   id
-- Reply  {its standing, now in ms, {its s, r and i fields}}
local id = ARGV[1]
return {standing(id), now_ms(), redis.call('HMGET', KEYS[1], 's' .. id, 'r' .. id, 'i' .. id)}
