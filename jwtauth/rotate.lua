-- Moves a session to its next refresh token, unless something else has changed
-- it. A state never comes back, so a late copy does nothing.
--
-- KEYS   the subject's hash (see session.lua)
-- ARGV   id, the state as it was read, the new state, identity, max idle, max age
-- Reply  when the session ends, or 0 if it has changed
local session = redis.call('HMGET', KEYS[1], 's' .. ARGV[1], 'r' .. ARGV[1])
if standing(ARGV[1]) ~= 1 then
  return 0
elseif session[2] == ARGV[3] then
  return (times(session[1]))
elseif session[2] ~= ARGV[2] then
  return 0
end
local _, _, login = times(session[1])
return save(ARGV[1], login, ARGV[3], ARGV[4], ARGV[5], ARGV[6])
