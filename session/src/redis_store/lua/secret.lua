#!lua flags=allow-oom
-- Returns the stored secret, or stores the candidate in ARGV[1]. Either way the secret expires
-- ARGV[2] milliseconds from now.
local secret = redis.call('GET', KEYS[1]) or ARGV[1]
redis.call('SET', KEYS[1], secret, 'PX', ARGV[2])
return secret
