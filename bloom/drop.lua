-- Deletes a part.
--
-- KEYS   the part
-- Reply  1
redis.call('DEL', KEYS[1])
return 1
