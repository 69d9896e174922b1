-- Begins a session, and replaces those that are then over their limit. Each session has
-- the limit of its own login, so a process with a smaller one ends no others.
--
-- KEYS   the subject's hash (see session.lua)
-- ARGV   as for save in store.lua, then the session's limit
-- Reply  save's, and then the id of each replaced session after a space
local MAX_TOMBSTONES = 32 -- an older replaced session is reported as revoked

-- sweep_tombstones deletes those that have expired, and then the oldest beyond the limit.
local function sweep_tombstones(fields)
  local live, ends = {}, fields[1] and redis.call('HMGET', KEYS[1], unpack(fields)) or {}
  for i = 1, #ends do
    ends[i] = ends[i] + 0
    if ends[i] > now_ms() then
      live[#live + 1] = i
    else
      redis.call('HDEL', KEYS[1], fields[i])
    end
  end
  table.sort(live, function(a, b) return ends[a] > ends[b] end)
  for n = MAX_TOMBSTONES + 1, #live do
    redis.call('HDEL', KEYS[1], fields[live[n]])
  end
end

return once(function()
  local limit = tonumber(ARGV[6])
  local own, sites, replaced = list_ids()
  local reply = {(save({id = ARGV[1], login = now_us(), limit = limit}))}

  sweep_tombstones(replaced)

  local live, kept, count = live_sessions(own, remove), {}, 1
  table.sort(live, function(a, b) return a.login > b.login end)
  for _, session in ipairs(live) do
    if count < (session.limit or limit) then
      kept[session.id], count = true, count + 1
    else
      replace(session)
      reply[#reply + 1] = session.id
    end
  end
  for _, id in ipairs(sites) do
    if not kept[parent_of(id)] then
      remove(id)
    end
  end
  return table.concat(reply, ' '), 0
end)
