-- Lists a subject's live sessions, without those of sites.
--
-- KEYS   the subject's hash (see session.lua)
-- Reply  {{id, identity, µs of its login, ms of its last refresh, of its end}, ...}
local sessions = {}
for _, field in ipairs(redis.call('HKEYS', KEYS[1])) do
  if string.sub(field, 1, 1) == 's' then
    local id = string.sub(field, 2)
    local ends, refreshed, login = times(redis.call('HGET', KEYS[1], field))
    if ends > now_ms() and parent_of(id) == id then
      sessions[#sessions + 1] = {id, redis.call('HGET', KEYS[1], 'i' .. id), int(login), refreshed, ends}
    end
  end
end
return sessions
