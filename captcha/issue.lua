-- Stores a new question.
--
-- KEYS   the question's hash: "answer" is a digest, there until the first try,
--        and "ends" is the ms at which it expires
-- ARGV   the answer's digest, and its life in ms
-- Reply  "ok"
return once(function()
  redis.call('HSET', KEYS[1], 'answer', ARGV[1], 'ends', int(now_ms() + ARGV[2]))
  return 'ok', tonumber(ARGV[2])
end)
