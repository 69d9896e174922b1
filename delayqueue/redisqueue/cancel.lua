-- Withdraws the pending copy of each id.
--
-- KEYS   as in queue.lua
-- ARGV   how many ids; then each
-- Reply  "ok"
return once(function()
  for i = 2, #ARGV do
    local nonce = redis.call('HGET', IDS, ARGV[i])
    if nonce then
      withdraw(nonce)
      redis.call('HDEL', IDS, ARGV[i])
    end
  end
  return 'ok', 0
end)
