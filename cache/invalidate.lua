-- Forgets entries and ends their leases, and sets or lifts an Update's write-in-progress
-- marker. Run again, however late, it costs at most a few loads.
--
-- KEYS   for each call, the entry, the second entry and the guard (see keys.go)
-- ARGV   the channel, the replica lag in ms, the marker's field (or ""), the marker's life
--        in ms (0 lifts it), the number of calls; and each call's pub/sub message
-- Reply  the time in µs
local lag, marker, life = tonumber(ARGV[2]), ARGV[3], tonumber(ARGV[4])
local lifted = life == 0 and marker or ''

local function update(guard)
  if life > 0 then
    redis.call('HSET', guard, marker, int(now_ms() + life))
  end
  if lag > 0 then
    -- A write can commit at any time while its marker stands, so the lag follows the
    -- last marker.
    local last, fields = now_ms(), redis.call('HGETALL', guard)
    for i = 1, #fields, 2 do
      if string.sub(fields[i], 1, 1) == 'm' and fields[i] ~= lifted then
        last = math.max(last, tonumber(fields[i + 1]))
      end
    end
    redis.call('HSET', guard, 'lag', int(last + lag))
  end
  if life + lag > 0 then
    keep(guard, life + lag)
  end
  redis.call('HDEL', guard, 'lease', 'ends', 'awaited', lifted) -- last, as it can empty the guard
end

-- One command serves all the entries, and most have no guard. Calls share a script only on a
-- single server, or if they have the same key, so one message tells whether anyone listens.
local done, entries, guards, heard = {}, {}, {}, true
for i = 1, ARGV[5] + 0 do
  local entry = KEYS[3 * i - 2]
  if not done[entry] then
    local n = #guards + 1
    done[entry], entries[2 * n - 1], entries[2 * n], guards[n] = true, entry, KEYS[3 * i - 1], KEYS[3 * i]
    heard = heard and notify(ARGV[1], ARGV[5 + i])
  end
end
local guarded = life + lag > 0 or redis.call('EXISTS', unpack(guards)) > 0
redis.call('DEL', unpack(entries))
for i = 1, guarded and #guards or 0 do
  update(guards[i])
end
return now_us()
