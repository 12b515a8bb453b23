"""Each job as one call, from data in any form to a `Result`."""
