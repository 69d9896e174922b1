-- Ends a session. Its id is never used again, so a delayed duplicate does nothing.
--
-- KEYS   the subject's hash (see session.lua)
-- ARGV   id; "1" if a login has replaced the session
-- Reply  the time in µs
local replaced = ARGV[2] == '1' and find(ARGV[1])
if replaced then
  allow_when_full(KEYS[1])
  replace(replaced)
else
  remove(ARGV[1])
end
return now_us()
