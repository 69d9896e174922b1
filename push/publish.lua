-- Sends a message to every instance.
--
-- KEYS[1]  the channel, which picks the server
-- ARGV[1]  "<the topic's length> <topic><body>"
-- Reply    the number of subscribers on this server
return redis.call('PUBLISH', KEYS[1], ARGV[1])
