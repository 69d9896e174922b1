-- Makes an id's hash outlive a retry, and starts it again if it was lost.
--
-- KEYS[1]  the id's hash
-- ARGV     the copy's stamp; how long the hash must live, in ms
-- Reply    1
redis.call('HSETNX', KEYS[1], 'last', ARGV[1])
keep(KEYS[1], tonumber(ARGV[2]))
return 1
