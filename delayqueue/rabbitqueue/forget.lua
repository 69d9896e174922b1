-- Deletes an id's hash if the given copy, now finished, is all that it knew of.
--
-- KEYS[1]  the id's hash
-- ARGV[1]  the copy's stamp
-- Reply    1
if redis.call('HGET', KEYS[1], 'only') == ARGV[1] then
  redis.call('DEL', KEYS[1])
end
return 1
