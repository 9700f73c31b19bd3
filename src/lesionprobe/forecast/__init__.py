"""Is a longitudinal forecast personal? Visits become latents, Cancer JEPA forecasts them, P³ audits it."""
