-- What the scripts that write or list sessions share, after session.lua.

-- parse returns the session with an id and an s field. Its limit is nil if it has none.
local function parse(id, value)
  local ends, refreshed, login, limit = string.match(value, '(%d+) (%d+) (%d+) ?(%d*)')
  return {id = id, ends = ends + 0, refreshed = refreshed + 0, login = login + 0, limit = tonumber(limit)}
end

local function find(id)
  local value = redis.call('HGET', KEYS[1], 's' .. id)
  return value and parse(id, value)
end

-- list_ids returns the ids of the subject's own sessions and of its sessions at sites, and
-- the fields of its replaced sessions. They may have expired.
local function list_ids()
  local own, sites, replaced, byte = {}, {}, {}, string.byte
  local S, X = byte('sx', 1, 2)
  local fields = redis.call('HKEYS', KEYS[1])
  for i = 1, #fields do
    local kind = byte(fields[i])
    if kind == X then
      replaced[#replaced + 1] = fields[i]
    elseif kind == S then
      local ids = string.find(fields[i], '~', 1, true) and sites or own
      ids[#ids + 1] = string.sub(fields[i], 2)
    end
  end
  return own, sites, replaced
end

local function remove(id)
  redis.call('HDEL', KEYS[1], 's' .. id, 'r' .. id, 'i' .. id)
end

local function replace(session)
  redis.call('HSET', KEYS[1], 'x' .. session.id, int(session.ends))
  remove(session.id)
end

-- live_sessions reads the sessions that have not expired, and calls on_expired, if there
-- is one, with the id of each that has. It reads no more than unpack can pass.
local function live_sessions(ids, on_expired)
  local live, fields, now = {}, {}, now_ms()
  for i = 1, math.min(#ids, 5000) do
    fields[i] = 's' .. ids[i]
  end
  for i, value in ipairs(ids[1] and redis.call('HMGET', KEYS[1], unpack(fields)) or {}) do
    local session = parse(ids[i], value)
    if session.ends > now then
      live[#live + 1] = session
    elseif on_expired then
      on_expired(session.id)
    end
  end
  return live
end

-- touch returns the name and value of the s field of a session that is used now. The end
-- never moves back, since a process with longer lifetimes may have issued tokens up to it.
local function touch(session, ends)
  local value = string.format('%d %d %d', math.max(session.ends or 0, ends), now_ms(), session.login)
  return 's' .. session.id, session.limit and value .. ' ' .. int(session.limit) or value
end

-- save writes a session as refreshed now, unless it is too old for this process. It
-- must be a script's first write, so that a full server refuses it.
--
-- ARGV     id, refresh state, identity, max idle, max age
-- Returns  "<now> <when the session ends, by this process's lifetimes>", and whether it wrote
local function save(session)
  local id, now = session.id, now_ms()
  local ends = math.min(now + ARGV[4], math.floor(session.login / 1000) + ARGV[5])
  if ends > now then
    redis.call('HSET', KEYS[1], 'r' .. id, ARGV[2], 'i' .. id, ARGV[3], touch(session, ends))
    -- Use at a site is use of the parent too, which therefore never ends first.
    local parent = parent_of(id) ~= id and find(parent_of(id))
    if parent and parent.ends < ends then
      redis.call('HSET', KEYS[1], touch(parent, ends))
    end
    keep(KEYS[1], ends - now)
  end
  return int(now) .. ' ' .. int(ends), ends > now
end
