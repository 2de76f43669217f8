#!lua
-- Stores a new session. ARGV has its record, its idle time in milliseconds, and the field that
-- counts its changes on this Redis process.
redis.call('DEL', KEYS[1])
redis.call('HSET', KEYS[1], 'record', ARGV[1], ARGV[3], 0)
redis.call('PEXPIRE', KEYS[1], ARGV[2])
