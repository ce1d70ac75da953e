-- Has wrk end with a line of JSON. With no hook for each request, wrk runs at its full speed.
function done(summary)
    local errors = summary.errors
    print(string.format('{"replies": %d, "seconds": %f, "not_ok": %d, "lost": %d}', summary.requests,
        summary.duration / 1e6, errors.status, errors.connect + errors.read + errors.write + errors.timeout))
end
