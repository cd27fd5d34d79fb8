package load

func (c *checker) checkSubscription() {}
