-- Frees a key, unless its work is running.
--
-- KEYS   as in record.lua
-- Reply  "ok" or "running"
return once(function()
  local state = read()
  if state == 'running' then
    return state
  end
  free()
  return 'ok', state and 0
end)
