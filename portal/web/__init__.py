"""What every page shares: the request's session, forms, paging, filters, headers and error pages."""
