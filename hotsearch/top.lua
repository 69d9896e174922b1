-- Reads the top of the ranking. It runs after board.lua.
--
-- KEYS[5]  hidden: a set of terms
-- ARGV[2]  how many terms to read
--
-- Reply: the present time in half-lives; the terms, each followed by its score;
-- and for each term, 1 if it is hidden. The last is empty if none is.
tidy()
local ranked = redis.call('ZREVRANGE', RANKING, 0, ARGV[2] - 1, 'WITHSCORES')
local hidden = {}
if redis.call('EXISTS', KEYS[5]) == 1 then
  for from = 1, #ranked, 2 * CHUNK do
    local terms = {}
    for i = from, math.min(from + 2 * CHUNK - 1, #ranked), 2 do
      terms[#terms + 1] = ranked[i]
    end
    for _, flag in ipairs(redis.call('SMISMEMBER', KEYS[5], unpack(terms))) do
      hidden[#hidden + 1] = flag
    end
  end
end
return { decimal((read_clock())), ranked, hidden }
