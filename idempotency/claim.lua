-- Claims keys, or says why their work must not run. A duplicate finds its own claim.
--
-- KEYS   for each call, the record
-- ARGV   the lease and the TTL in ms, "1" if an unknown outcome releases the key, the number of
--        calls; and for each, the owner and the fingerprint
-- Reply  for each call, "run", "full", "mismatch" or the record's state. In place of "done" it
--        is {the owner, the result}, without a result that is large
local MAX_INLINE = 4096

-- A record outlives its lease by a whole TTL.
local life = ARGV[1] + ARGV[2]
local lease, ends = int(now_ms() + ARGV[1]), int(now_ms() + life)
life = int(math.max(life, TOMBSTONE_MS))

-- Most keys are new, and one command tells that for all of them.
local all_new, claimed_now = #KEYS > 1 and redis.call('EXISTS', unpack(KEYS)) == 0, {}

local function claim(key, caller, fingerprint)
  local state, owner, claimed, _, abandoned
  if not all_new or claimed_now[key] then
    state, owner, claimed, _, abandoned = read(key, '~' .. caller)
  end
  claimed_now[key] = true
  if abandoned then
    return 'unknown' -- nobody waits for this answer
  elseif state == 'running' and owner == caller then
    return 'run'
  elseif not state or state == 'unknown' and ARGV[3] == '1' then
    local stored = redis.pcall('HSET', key, 'state', 'running', 'owner', caller, 'print', fingerprint, 'lease', lease, 'ends', ends, 'value', '')
    if type(stored) == 'table' then
      return 'full'
    end
    redis.call('PEXPIRE', key, life)
    return 'run'
  elseif claimed ~= fingerprint then
    return 'mismatch'
  elseif state == 'done' then
    return {owner, redis.call('HSTRLEN', key, 'value') <= MAX_INLINE and redis.call('HGET', key, 'value') or nil}
  end
  return state
end

local replies = {}
for i, key in ipairs(KEYS) do
  replies[i] = claim(key, ARGV[3 + 2 * i], ARGV[4 + 2 * i])
end
return replies
