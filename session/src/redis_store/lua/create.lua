#!lua
-- Stores a new session. ARGV has its record, and its idle time in milliseconds.
redis.call('DEL', KEYS[1])
redis.call('HSET', KEYS[1], 'record', ARGV[1])
redis.call('PEXPIRE', KEYS[1], ARGV[2])
