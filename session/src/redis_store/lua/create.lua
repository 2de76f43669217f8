#!lua
-- Stores a new session. ARGV has its record, its idle time in milliseconds, the field that counts
-- its changes on this Redis process, and the field and the number of its bytes.
redis.call('DEL', KEYS[1])
redis.call('HSET', KEYS[1], 'record', ARGV[1], ARGV[3], 0, ARGV[4], ARGV[5])
redis.call('PEXPIRE', KEYS[1], ARGV[2])
